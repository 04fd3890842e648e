"""Giving WebGPU an adapter on Linux: the machine's GPU if it has one, and otherwise the environment's software one."""

from __future__ import annotations

import ctypes
import glob
import os
import sys

from harness.facts.runs import PROGRAMS
from harness.workers.process import jobs

_DISCRETE_FIRST = (2, 1, 3)  # Vulkan's kinds of device that are hardware: discrete, integrated, virtual
_PROGRAMS = os.path.join(sys.prefix, PROGRAMS)
_LOADER = "libvulkan.so.1"


def chosen_adapter() -> str:
    """Set this process up for the adapter, and return its name. Looking starts threads, so that is done in a fork."""
    if sys.platform != "linux":
        return "the machine's own adapter"
    own_loader = os.path.join(_PROGRAMS, "lib", _LOADER)
    loader = own_loader if os.path.exists(own_loader) else _LOADER
    ctypes.CDLL(loader)  # which the provider then finds by its name
    devices = dict(jobs.isolated(lambda: _devices(loader)).value or ())
    hardware = [devices[kind] for kind in _DISCRETE_FIRST if kind in devices]
    if hardware:
        return str(hardware[0])
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    for driver in glob.glob(os.path.join(glob.escape(_PROGRAMS), "share", "vulkan", "icd.d", "lvp_icd.*.json")):
        os.environ["VK_DRIVER_FILES"] = driver
        os.environ["MESA_SHADER_CACHE_DIR"] = os.path.join(sys.prefix, "shaders")
        ctypes.CDLL(os.path.join(_PROGRAMS, "lib", "libvulkan_lvp.so"))  # once, and not in each job
    software = jobs.isolated(lambda: _devices(loader)).value
    return f"{software[0][1]}, a software adapter" if software else "no adapter"


def _devices(loader: str) -> list[tuple[int, str]]:
    """Return the kind and the name of each device."""
    vulkan, instance, count = ctypes.CDLL(loader), ctypes.c_void_p(), ctypes.c_uint32(16)
    request = (ctypes.c_uint64 * 8)(1)  # a VkInstanceCreateInfo that asks for nothing
    if vulkan.vkCreateInstance(request, None, ctypes.byref(instance)):
        return []
    handles, found = (ctypes.c_void_p * count.value)(), []
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles) < 0:
        return []
    for handle in handles[: count.value]:
        properties = ctypes.create_string_buffer(4096)  # VkPhysicalDeviceProperties has its kind at 16, its name at 20
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        name = properties.raw[20:].partition(b"\0")[0].decode(errors="replace")
        found.append((int.from_bytes(properties.raw[16:20], sys.byteorder), name))
    return found
