plait_add_part(optim hwy::hwy fmt::fmt)
