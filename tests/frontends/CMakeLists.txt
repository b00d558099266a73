plait_add_subfolders()
