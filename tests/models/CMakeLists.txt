plait_add_tests(models)
