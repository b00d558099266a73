plait_add_tests(report PNG::PNG)
