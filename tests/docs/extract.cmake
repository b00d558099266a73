# Writes the marked C++ blocks of the Markdown files PAGES to OUTPUT, as one test for each page. A page's blocks run in
# order in one function, in an empty folder, and may use GoogleTest's assertions. The line above a ```cpp fence marks it:
#
#   <!-- test -->            part of that function
#   <!-- test: compile -->   compiled there, in a scope of its own, but not run
#   <!-- test: global -->    at file scope
#
# Code that readers need not see lies between the lines `<!-- test: hidden` and `-->`.
cmake_minimum_required(VERSION 3.25)

set(mark "<!-- test(: compile|: global)? -->\n```cpp\n|<!-- test: hidden\n")
set(includes "#include <plait/plait.h>\n\n#include <iostream>\n\n#include \"tests/docs/manual.h\"\n")
set(tests "")

# Moves all of `rest` up to the first `ending`, and that too, to `read`. Sets `taken` to what came before the ending.
function(take_through ending)
  string(FIND "${rest}" "${ending}" length)
  if(length EQUAL -1)
    message(FATAL_ERROR "${page}: a marked block does not end")
  endif()
  string(SUBSTRING "${rest}" 0 ${length} taken)
  string(APPEND read "${taken}${ending}")
  string(LENGTH "${taken}${ending}" length)
  string(SUBSTRING "${rest}" ${length} -1 rest)
  return(PROPAGATE taken read rest)
endfunction()

foreach(page IN LISTS PAGES)
  file(READ ${page} rest)
  set(read "")
  set(globals "")
  set(body "")
  while(rest MATCHES "${mark}")
    set(opening "${CMAKE_MATCH_0}")
    take_through("${opening}")
    string(REGEX REPLACE "[^\n]" "" newlines "${read}\n")
    string(LENGTH "${newlines}" line)
    if(opening MATCHES "hidden")
      take_through("\n-->")
    else()
      take_through("\n```")
    endif()

    string(REGEX MATCHALL "#include [^\n]*" included "${taken}")
    list(JOIN included "\n" included)
    string(APPEND includes "${included}\n")
    string(REGEX REPLACE "#include [^\n]*" "" code "#line ${line} \"${page}\"\n${taken}\n")
    if(opening MATCHES "global")
      string(APPEND globals "${code}")
    elseif(opening MATCHES "compile")
      string(APPEND body "if (false) {\n${code}}\n")
    else()
      string(APPEND body "${code}")
    endif()
  endwhile()

  if(NOT read STREQUAL "")
    cmake_path(GET page STEM name)
    string(MAKE_C_IDENTIFIER ${name} name)
    string(APPEND tests
      "namespace page_${name} {\nusing namespace plait;\n${globals}TEST_F(Manual, ${name}) {\n${body}}\n}\n")
  endif()
endforeach()

file(WRITE ${OUTPUT} "${includes}// NOLINTBEGIN\n${tests}// NOLINTEND\n")
