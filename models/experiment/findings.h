#pragma once

#include "plait/models/experiment/context.h"
#include "plait/models/score.h"

namespace plait {

/// Reports a part's main figure beside its baseline, and its loss unless it is the training part. With `in_full`, it
/// also reports the other figures, whether the model beats the baseline, and how each class fared.
void report_part(Context& context, const std::string& part, const Score& scored, const Examples& rows,
                 const Schema& schema, bool in_full);

/// Reports which columns mattered to a model of raw examples, judging by at most `max_rows` of the `test` rows, and
/// the mistakes that `scored` found in those.
void report_causes(Context& context, const Model& model, const TestRows& test, const Score& scored, int64_t max_rows);

/// The names of a score's classes. The model may have more outputs than the data has classes.
std::vector<std::string> class_names_for(const Score& scored, std::vector<std::string> classes);

}  // namespace plait
