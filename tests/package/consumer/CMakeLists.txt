# A user's project, which scripts/check-package builds outside the checkout.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(PLAIT_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(plait GIT_REPOSITORY ${PLAIT_GIT_URL} GIT_TAG ${PLAIT_GIT_TAG})
  FetchContent_MakeAvailable(plait)
else()
  find_package(plait 0.1 REQUIRED)
endif()

add_library(consumer OBJECT consumer.cc)
target_link_libraries(consumer PRIVATE plait::core)
foreach(library IN ITEMS core plait)
  add_executable(with_${library} $<TARGET_OBJECTS:consumer>)
  target_link_libraries(with_${library} PRIVATE plait::${library})
endforeach()
