plait_add_tests(graph Eigen3::Eigen OpenMP::OpenMP_CXX TBB::tbb)
add_subdirectory(io)
