plait_add_tests(optim)
target_compile_definitions(optim_tests PRIVATE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The variable restricts our own kernels as well as those of oneDNN.
add_test(NAME optim_avx2 COMMAND optim_tests --gtest_brief=1)
set_tests_properties(optim_avx2 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
