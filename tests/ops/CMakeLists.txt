plait_add_tests(ops)

# The variable restricts our own kernels as well as those of oneDNN.
add_test(NAME ops_avx2 COMMAND ops_tests --gtest_brief=1 --gtest_filter=-*Saving*:*Slopes*)
set_tests_properties(ops_avx2 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=AVX2)
