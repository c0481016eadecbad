cmake_minimum_required(VERSION 3.21)
project(opkern LANGUAGES CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels baseline avx2 avx512)
else()
  set(all_levels baseline)
endif()
set(OPKERN_LEVELS "${all_levels}" CACHE STRING "Instruction sets to build, one module each")
option(OPKERN_WERROR "Treat warnings as errors" OFF)
option(OPKERN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The modules define the same names with different instructions, so none may export them.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(Eigen3 QUIET NO_MODULE)
if(NOT TARGET Eigen3::Eigen)
  # The cmeel-eigen build dependency installs Eigen under cmeel.prefix on Python's path.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import sys; print(';'.join(p + '/cmeel.prefix' for p in sys.path), end='')"
    OUTPUT_VARIABLE cmeel_prefixes)
  find_package(Eigen3 REQUIRED NO_MODULE PATHS ${cmeel_prefixes} NO_DEFAULT_PATH)
endif()
message(STATUS "Eigen ${Eigen3_VERSION} from ${Eigen3_DIR}")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
set(binding_sources ${core_sources})
list(FILTER core_sources EXCLUDE REGEX "cpp/bindings/")
list(FILTER binding_sources INCLUDE REGEX "cpp/bindings/")

# A profile is a long chain of dependent steps, which GCC interleaves with its neighbours only if asked.
set_source_files_properties(cpp/kernels/profile.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

set(flags_baseline "")
set(flags_avx2 -march=x86-64-v3)
# GCC 12 reports its own AVX-512 headers' deliberately undefined registers.
set(flags_avx512 -march=x86-64-v4 -mprefer-vector-width=512
    $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized -Wno-maybe-uninitialized>)

foreach(level IN LISTS OPKERN_LEVELS)
  if(NOT level IN_LIST all_levels)
    message(FATAL_ERROR "OPKERN_LEVELS has '${level}'; this processor family has: ${all_levels}")
  endif()

  # The core knows nothing of Python, and builds by itself.
  set(core opkern_${level})
  add_library(${core} STATIC ${core_sources})
  target_include_directories(${core} PUBLIC cpp)
  target_link_libraries(${core} PUBLIC Eigen3::Eigen OpenMP::OpenMP_CXX Threads::Threads)
  target_compile_definitions(${core} PUBLIC EIGEN_DONT_PARALLELIZE EIGEN_FAST_MATH=0)
  target_compile_options(${core} PUBLIC ${flags_${level}} -fno-math-errno -ffp-contract=fast
                         -Wall -Wextra $<$<BOOL:${OPKERN_WERROR}>:-Werror>)
  target_precompile_headers(${core} PRIVATE <Eigen/Core> <memory> <random> <string> <vector>)
  if(OPKERN_SANITIZE)
    set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_compile_options(${core} PUBLIC ${sanitizers} -O1 -g1)
    target_link_options(${core} PUBLIC ${sanitizers})
  endif()

  set(module _core_${level})
  pybind11_add_module(${module} NO_EXTRAS ${binding_sources})
  target_link_libraries(${module} PRIVATE ${core})
  target_compile_definitions(${module} PRIVATE OPKERN_MODULE=${module} OPKERN_LEVEL="${level}"
                             OPKERN_EIGEN="${Eigen3_VERSION}")
  target_compile_options(${module} PRIVATE -O1)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # Hidden visibility does not cover the standard library's templates.
    file(WRITE ${CMAKE_BINARY_DIR}/${module}.map "{ global: PyInit_*; local: *; };\n")
    target_link_options(${module} PRIVATE LINKER:--version-script=${CMAKE_BINARY_DIR}/${module}.map)
  endif()
  install(TARGETS ${module} DESTINATION opkern)
endforeach()
