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

add_executable(consumer consumer.cc)
target_link_libraries(consumer PRIVATE plait::plait)
