plait_add_part(graph TBB::tbb hwy::hwy fmt::fmt)
