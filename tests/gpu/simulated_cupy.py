"""Stands in for CuPy without a GPU: NumPy holds the arrays, and the CPU runs the kernels.

As on a GPU, host and device arrays do not mix, and a kernel's arguments must be of its exact types.
"""

import contextlib
import ctypes
import functools
import re
import subprocess
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np

TYPES = {
    "int": np.int32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
    "float": np.float32,
    "float4": np.float32,
    "double": np.float64,
}
KERNEL = re.compile(r'extern "C" __global__ void (\w+)\((.*?)\)', re.DOTALL)
PARAMETER = re.compile(r"\s*(?:const )?([\w ]+?)(\*?) (\w+)(?:,|$)")
free_bytes = 1 << 30
launches = []
one_at_a_time = threading.Lock()


class OnDevice(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        assert not any(type(x) is np.ndarray for x in inputs), "a host array meets a device's"
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options).view(OnDevice)


def array(values, order="K"):
    return np.array(values, order=order).view(OnDevice)


def full(shape, value, dtype):
    return np.full(shape, value, dtype).view(OnDevice)


def zeros(shape, dtype):
    return full(shape, 0, dtype)


def empty(shape, dtype=float):
    return full(shape, np.nan, dtype)


asarray, asnumpy = array, np.array
cuda = SimpleNamespace(
    Device=lambda number: contextlib.nullcontext(
        SimpleNamespace(id=number, mem_info=(free_bytes, free_bytes))
    )
)


@functools.cache
def compiled(source):
    """The library, with a launcher for each kernel, and each kernel's parameters."""
    kernels = {name: PARAMETER.findall(text) for name, text in KERNEL.findall(source)}
    for name, parameters in kernels.items():
        declared = ", ".join(f"{kind}{star} {x}" for kind, star, x in parameters)
        passed = ", ".join(x for *_, x in parameters)
        source += (
            f'extern "C" bool launch_{name}(const unsigned* shape, {declared}) '
            f"{{ return launch(shape, [=] {{ {name}({passed}); }}); }}\n"
        )
    header = Path(__file__).with_name("cuda_on_cpu.h")
    flags = ["-O2", "-fno-strict-aliasing", "-fno-math-errno", "-shared", "-fPIC", "-xc++", "-"]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        command = ["c++", "-include", header, *flags, "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        return ctypes.CDLL(library), kernels


def RawKernel(source, name):
    def launch(blocks, threads, arguments):
        shape = np.array([*(*blocks, 1, 1)[:3], *threads], np.uint32)
        assert np.all((shape >= 1) & (shape <= [2**31 - 1, 65535, 65535, 1024]))
        with one_at_a_time:
            library, kernels = compiled(source)
            typed = (as_c(x, *p) for x, p in zip(arguments, kernels[name], strict=True))
            function = library[f"launch_{name}"]
            function.restype = ctypes.c_bool
            assert function(shape.ctypes, *typed), "the threads of a block parted at a barrier"
        launches.append(name)

    return launch


def as_c(value, kind, star, name):
    assert np.asarray(value).dtype == TYPES[kind], name
    if not star:
        assert np.isscalar(value), name
        return np.ctypeslib.as_ctypes_type(TYPES[kind])(value)
    assert isinstance(value, OnDevice), name
    assert value.flags.c_contiguous, name
    return value.ctypes
