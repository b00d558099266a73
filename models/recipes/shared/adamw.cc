#include "plait/models/recipes/shared/adamw.h"

#include <cmath>

#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/steps.h"

namespace plait {

Options adamw_options(int64_t batch_rows, double rate, double decay) {
  const Options own{count_option("batch", batch_rows, "Rows in a step"),
                    rate_option(text(rate, ",warmup:5%,cosine"), "The optimizer is Adam")};
  return own + update_options(decay, 1);
}

Adam adamw(Context& context, const Model& model, int64_t epochs) {
  const Adam method{.epochs = epochs, .batch = context.integer("batch"), .rate = context.word("rate")};
  return with_update_options(context, model, method);
}

Options epoch_options(int64_t epochs) {
  return {examples_option(), count_option("epochs", epochs, "Passes over the rows"),
          count_option("iterations", std::nullopt, "The most steps")};
}

Model train_adamw(Context& context, const Graph& graph, const Split& data) {
  const Model model = new_network(context, graph);
  context.fit("training", model, data, adamw(context, model, context.integer("epochs")),
              {.max_steps = context.optional_integer("iterations")});
  return model;
}

Model new_network(Context& context, const Graph& graph) {
  const Model model(graph, context.model_options());
  for (const Value& parameter : model.parameters()) {
    const std::string& name = parameter.name();
    const std::string layer = name.substr(0, name.rfind('.'));
    // A recurrent layer draws its biases itself.
    if (name != layer + ".bias" || graph.find(layer + ".recurrent_weights")) continue;
    const double bound = 1 / std::sqrt(static_cast<double>(model[layer + ".weights"].rows()));
    init::uniform(-bound, bound)(model[parameter], context.random(name));
  }
  return model;
}

}  // namespace plait
