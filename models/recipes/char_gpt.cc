// A small GPT that predicts the next byte of a text.

#include <algorithm>

#include "plait/models/layers.h"
#include "plait/models/networks/blocks.h"
#include "plait/models/recipes/shared/adamw.h"
#include "plait/models/steps.h"
#include "plait/models/text/language_model.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

struct GptSizes {
  int64_t letters;
  int64_t context;
  int64_t width;
  int64_t layers;
  int64_t heads;
};

Graph gpt_graph(const GptSizes& sizes) {
  Graph graph;
  const Value x = graph.input("x", {batch, sizes.context}, Kind::integer);
  const Value letters = embedding(x, "letters", sizes.letters, sizes.width, init::normal(0.02));
  Value h = letters + graph.parameter("positions", {sizes.context, sizes.width}, init::normal(0.02));
  for (int64_t layer = 1; layer <= sizes.layers; ++layer) {
    h = transformer_block(h, text("block", layer), {.heads = sizes.heads, .causal = true});
  }
  const Value logits = linear(layer_norm(h, "norm"), "output", sizes.letters);
  graph.output("logits", logits);
  graph.loss(cross_entropy(logits, graph.input("labels", x.shape(), Kind::integer)));
  return graph;
}

/// Cuts the last tenth off `corpus`, and returns it.
std::string take_last_tenth(Context& context, std::string_view& corpus, const std::string& purpose) {
  const std::string_view last = corpus.substr(corpus.size() * 9 / 10);
  if (std::ssize(last) <= context.integer("context")) {
    fail("the tenth of the text that is for ", purpose, " has ", last.size(), " bytes, but must be longer than ",
         Setting{"context"}, ", which is ", context.integer("context"));
  }
  corpus.remove_suffix(last.size());
  context.note(text("The last ", last.size(), " bytes are for ", purpose, ", which leaves ", corpus.size(), "."));
  return std::string(last);
}

/// Each step has windows of its own, so the whole run is one epoch.
Split training_windows(Context& context, std::string_view corpus, const std::string& alphabet) {
  const int64_t length = context.integer("context");
  const Tensor starts({context.integer("iterations") * context.integer("batch")}, DType::int64);
  const Random random = context.random("windows");
  for (int64_t i = 0; i < starts.size(); ++i) starts.data<int64_t>()[i] = random.below(std::ssize(corpus) - length, i);
  const Examples windows = text_windows(corpus, alphabet, starts.span<int64_t>(), length);
  return {.train = {spread(windows.x, context.session().execution), windows.y}, .schema = {.from_graph = true}};
}

Model run_char_gpt(Context& context) {
  const Tensor bytes = context.data().train.x;
  std::string_view corpus = as_text(bytes);
  const std::string alphabet = alphabet_of(corpus);
  if (alphabet.size() < 2) fail("the text must have at least two different bytes");
  const std::string test = take_last_tenth(context, corpus, "testing");
  const std::string validation = context.in_sweep() ? take_last_tenth(context, corpus, "validation") : "";

  const GptSizes sizes{std::ssize(alphabet), context.integer("context"), context.integer("width"),
                       depth_of(context, "layers"), context.integer("heads")};
  if (sizes.width % sizes.heads != 0) fail(Setting{"width"}, " must be a multiple of ", Setting{"heads"});
  const Model model = new_network(context, gpt_graph(sizes));
  set_alphabet(model, alphabet);
  const Split windows = training_windows(context, corpus, alphabet);
  context.fit("training", model, windows, adamw(context, model, 1));

  if (context.in_sweep()) context.metric("validation_loss", text_loss(model, validation));
  context.report([&context, model, test, letters = sizes.letters] {
    context.metric("test_loss", text_loss(model, test));
    context.metric("letters", letters);
    const SamplingOptions sampling{.length = context.integer("sample"), .seed = context.session().seed};
    context.picture({"sample", "Text that the model wrote, one random byte after another",
                     Passage{printable_lines(continue_text(model, "", sampling))}});
  });
  return model;
}

Options char_gpt_options() {
  Option iterations = count_option("iterations", 2000, "Steps, each on new random windows of the text");
  iterations.alias = "steps";
  const Options own{count_option("layers", 4, "Transformer blocks"),
                    count_option("heads", 4, "Attention heads in each block"),
                    count_option("width", 128, "The features of each position"),
                    count_option("context", 64, "The bytes in a window"),
                    iterations,
                    count_option("sample", 500, "The bytes of the text that the report shows")};
  return own + adamw_options(12, 2e-3, 0.1);
}

const RegisteredRecipe kCharGpt({
    .name = "char-gpt",
    .summary = "A small transformer that learns to continue a text, by AdamW",
    .data = DataKind::text,
    .options = char_gpt_options(),
    .run = run_char_gpt,
    .problems =
        [](uint64_t seed) {
          return std::vector{
              random_problem(gpt_graph({.letters = 3, .context = 4, .width = 6, .layers = 1, .heads = 2}), seed)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
