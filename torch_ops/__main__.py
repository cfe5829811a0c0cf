"""`python -m torch_ops` prints what was built, and whether it covers this machine's GPUs."""

import torch

from torch_ops._library import BuildInfo, build_info, rebuild_command

OLDEST_CAPABILITY = (8, 0)


def coverage(built: BuildInfo, capability: tuple[int, int]) -> str:
    if built.covers(capability):
        return "covered"
    if capability < OLDEST_CAPABILITY:
        return "not covered: gpuops needs sm_80 or later"
    major, minor = capability
    command = rebuild_command(TORCH_CUDA_ARCH_LIST=f"{major}.{minor}")
    return f"not covered. With nvcc on PATH, run: {command}"


def main() -> None:
    built = build_info()
    print(f"gpuops         {built.version}")
    print(f"torch          {torch.__version__} (built against {built.torch_version})")
    cuda = built.cuda_version or f"none: a CPU-only build, because {built.cpu_only_reason}"
    print(f"CUDA           {cuda}")
    if built.cpu_only_reason:
        print(f"to rebuild     {rebuild_command()}")
    print(f"architectures  {', '.join(built.architectures) or 'none'}")
    if built.left_out:
        print(
            f"left out       {', '.join(built.left_out)}: before 8.0, or unknown to nvcc or torch"
        )
    if not torch.cuda.is_available():
        print("GPU            none visible")
        return
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        name = torch.cuda.get_device_name(index)
        print(f"GPU {index:<10} {name} (sm_{major}{minor}): {coverage(built, (major, minor))}")


if __name__ == "__main__":
    main()
