plait_add_part(models Eigen3::Eigen)
add_subdirectory(recipes)

# These files are short and their headers are not, so one translation unit for several is much quicker to compile.
set_target_properties(plait_models plait_recipes PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
set_source_files_properties(support/linear_algebra.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
