plait_add_tests(optim)
