find_package(GTest REQUIRED)

# The tests of the three lower layers link only those layers, which keeps their builds for Arm and ThreadSanitizer short.
add_library(plait_engine SHARED EXCLUDE_FROM_ALL)
target_link_libraries(plait_engine PRIVATE plait_graph plait_ops plait_optim)
set_target_properties(plait_engine PROPERTIES LINKER_LANGUAGE CXX)
target_link_options(plait_engine PRIVATE LINKER:-Bsymbolic-functions)

if(PLAIT_FRONTENDS)
  plait_add_subfolders()
else()
  add_subdirectory(graph)
  add_subdirectory(ops)
  add_subdirectory(optim)
endif()
