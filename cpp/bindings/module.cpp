#include <omp.h>

#include "bindings/arrays.hpp"
#include "linalg/blas.hpp"
#include "linalg/finite.hpp"

namespace opkern::bindings {
namespace {

std::vector<std::string> supported_instruction_sets() {
  std::vector<std::string> levels{"baseline"};
#ifdef __x86_64__
#define OPKERN_HAS(feature) __builtin_cpu_supports(feature)
  if (!(OPKERN_HAS("avx2") && OPKERN_HAS("fma") && OPKERN_HAS("bmi") && OPKERN_HAS("bmi2")))
    return levels;
  levels.insert(levels.begin(), "avx2");
  if (OPKERN_HAS("avx512f") && OPKERN_HAS("avx512bw") && OPKERN_HAS("avx512cd") &&
      OPKERN_HAS("avx512dq") && OPKERN_HAS("avx512vl")) {
    levels.insert(levels.begin(), "avx512");
  }
#endif
  return levels;
}

// SciPy exports each routine as a capsule, named by its C signature.
void load_scipy_blas() {
  py::dict capsules;
  for (const char* name : {"scipy.linalg.cython_blas", "scipy.linalg.cython_lapack"}) {
    capsules.attr("update")(py::module_::import(name).attr("__pyx_capi__"));
  }
  const std::string signature = capsules["dgemm"].cast<py::capsule>().name();
  const bool narrow = signature.starts_with("void (char *, char *, int *");
  blas::load(
      [&](const std::string& name) {
        return capsules[name.c_str()].cast<py::capsule>().get_pointer();
      },
      narrow ? 4 : 8);
}

void bind(py::module_& module) {
  load_scipy_blas();
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const OutOfMemory& refusal) {
      PyErr_SetString(PyExc_MemoryError, refusal.what());
    }
  });

  module.attr("instruction_set") = OPKERN_LEVEL;
  module.attr("eigen_version") = OPKERN_EIGEN;
  module.attr("compiler") = __VERSION__;
  module.attr("bound_cores") = omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_procs();
  module.def("supported_instruction_sets", supported_instruction_sets);
  module.def("all_finite",
             [](const Array& values) { return all_finite(values.data(), values.size()); });
  py::class_<Resources>(module, "Run", py::module_local())
      .def(py::init<int, double, py::object>(), py::arg("threads"), py::arg("max_memory"),
           py::arg("progress") = py::none())
      .def_readonly("threads", &Resources::threads)
      .def_readonly("max_memory", &Resources::max_memory);

  bind_kernels(module);
  bind_operators(module);
  bind_solvers(module);
  bind_leave_out(module);
  bind_inference(module);
  bind_learners(module);
}

}  // namespace
}  // namespace opkern::bindings

PYBIND11_MODULE(OPKERN_MODULE, module) { opkern::bindings::bind(module); }
