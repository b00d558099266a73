# Which headers are public. This file defines only functions, so that the build and the installation can both use it.

# The headers that the given files reach by their includes, as paths from the top of the checkout.
function(plait_reached_headers result)
  set(reached)
  set(unread ${ARGN})
  while(unread)
    list(POP_FRONT unread file)
    file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../${file} includes REGEX "^#include \"plait/[^.]*\\.h\"")
    list(TRANSFORM includes REPLACE "^#include \"plait/([^\"]*)\".*" "\\1")
    list(REMOVE_ITEM includes ${reached} "")
    list(APPEND reached ${includes})
    list(APPEND unread ${includes})
  endwhile()
  set(${result} ${reached} PARENT_SCOPE)
endfunction()

# The headers of public_headers.txt, and all that they reach.
function(plait_public_headers result)
  file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/public_headers.txt listed REGEX "^[a-z]")
  plait_reached_headers(reached ${listed})
  list(APPEND reached ${listed})
  list(REMOVE_DUPLICATES reached)
  set(${result} ${reached} PARENT_SCOPE)
endfunction()
