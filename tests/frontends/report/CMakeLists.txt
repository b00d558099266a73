find_package(PNG REQUIRED)
plait_add_tests(report PNG::PNG)
