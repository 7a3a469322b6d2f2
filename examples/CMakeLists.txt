# Stands alone: cmake -S examples -B out -DCMAKE_PREFIX_PATH=<where Triga is installed>
cmake_minimum_required(VERSION 3.25)
project(triga_examples LANGUAGES CXX)

if(NOT TARGET triga::triga)
  find_package(triga REQUIRED)
endif()

foreach(example chat batch engine_loop tool_call)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE triga::triga)
endforeach()
