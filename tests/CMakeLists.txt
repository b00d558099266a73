find_package(GTest REQUIRED)
plait_add_subfolders()
