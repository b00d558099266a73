#include "plait/graph/shared_layer.h"

#include <algorithm>
#include <span>

#include "plait/graph/base/error.h"

namespace plait {
namespace {

thread_local std::vector<SharedCall*> open_shared_calls;

}  // namespace

SharedCall::SharedCall(std::vector<Value>& declared) : declared_(declared), earlier_(declared.size()) {
  open_shared_calls.push_back(this);
}

SharedCall::~SharedCall() { std::erase(open_shared_calls, this); }

bool SharedCall::reuses(const Value& value, const Shape& shape) {
  const auto has_it = [&](const SharedCall* call) {
    return std::ranges::count(std::span(call->declared_).first(call->earlier_), value) > 0;
  };
  if (!value || std::ranges::none_of(open_shared_calls, has_it)) return false;
  if (value.shape() != shape) fail("an earlier call of the shared layer made ", value, ", but this one needs ", shape);
  return true;
}

Value SharedCall::record(const Value& value) {
  for (SharedCall* call : open_shared_calls) call->declared_.push_back(value);
  return value;
}

}  // namespace plait
