#include "plait/graph/base/lookahead.h"

namespace plait {

Lookahead& Lookahead::of_this_thread() {
  thread_local Lookahead lookahead;
  return lookahead;
}

}  // namespace plait
