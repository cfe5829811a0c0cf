# Each target installs what it needs into .venv. With `VENV=` it uses $(PYTHON) and installs nothing.
PYTHON ?= python3
VENV ?= .venv
# The GPUs that `make build` compiles for. native is those present, or else the CPU alone.
TORCH_CUDA_ARCH_LIST ?= native
# Pinned, because findings and formatting change between releases. clang-tidy 22 does not match
# inside torch's headers, which makes it about three times as fast as 19.
CLANG_FORMAT ?= clang-format-22
CLANG_TIDY ?= clang-tidy-22
# How far clang-tidy's analyzer follows calls. deep takes several times as long.
ANALYZER_MODE ?= shallow
# The build of FBGEMM that TorchRec's tests and benchmark run on.
FBGEMM ?= $(if $(shell command -v nvidia-smi),fbgemm-gpu,fbgemm-gpu-cpu)
# Further flags for the host tests, such as sanitizers.
HOST_TEST_FLAGS ?=
# A field left out of a designated initialiser is meant to take its default.
WARNINGS := -Wall -Wextra -Wno-missing-field-initializers

.PHONY: help build library demo test test-host test-python test-ptx bench sanitize \
        architectures lint lint-python lint-cpp format clean
.DELETE_ON_ERROR:
# Two pips must not write to one environment. ninja builds in parallel regardless.
.NOTPARALLEL:
# pip compiles no bytecode here, so the first import must be able to keep its own.
unexport PYTHONDONTWRITEBYTECODE

help:
	@echo 'make demo      compare a graph network and a language model without and with gpuops'
	@echo 'make test      run the host tests and pytest'
	@echo 'make bench     measure gpuops and its peers'
	@echo 'make sanitize  run the kernels under compute-sanitizer (needs a GPU)'
	@echo 'make lint      run ruff, mypy, clang-format and clang-tidy'
	@echo 'make format    reformat the code'
	@echo 'make build     only build torch_ops/libgpuops.so, for the GPU that is present'
	@echo 'make architectures  compile the kernels for sm_80 and sm_100, in build/'
	@echo 'make test-ptx  run the CUDA tests on compute_80 PTX (needs sm_90 or later)'
	@echo 'make clean     remove what was built; keep $(VENV)'
	@echo 'ARGS="..." goes to the demo, pytest or the benchmark.'

# The environment. $(call installed,x) is the prerequisite for pyproject.toml's extra x.

ifeq ($(VENV),)
RUN_PYTHON := $(PYTHON)
installed =
else
RUN_PYTHON := $(VENV)/bin/python
installed = $(VENV)/requirements-$(1).txt
# torch looks for ninja on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)
PIP_INSTALL := $(RUN_PYTHON) -m pip install --disable-pip-version-check --no-compile

$(VENV)/bin/pip:
	@$(PYTHON) -m venv $(VENV)

# torch warns at every import without numpy. Before Python 3.11, tomli reads pyproject.toml.
$(VENV)/torch-arguments.txt: scripts/pick_torch.py | $(VENV)/bin/pip
	@$(RUN_PYTHON) scripts/pick_torch.py > $@
	@echo 'gpuops: installing torch into $(VENV)'
	@$(PIP_INSTALL) $$(cat $@)
	@$(PIP_INSTALL) --quiet numpy 'tomli; python_version < "3.11"'

$(VENV)/requirements-%.txt: pyproject.toml requirements.txt $(VENV)/torch-arguments.txt
	@echo 'gpuops: installing the $* requirements into $(VENV)'
	@$(RUN_PYTHON) scripts/list_requirements.py $(filter-out base,$*) > $@
	@$(PIP_INSTALL) --quiet --requirement $@

# By itself, TorchRec would ask for the newest FBGEMM, whatever torch and machine it is for.
$(VENV)/requirements-torchrec.txt: $(VENV)/torch-arguments.txt
	@echo 'gpuops: installing TorchRec into $(VENV)'
	@printf '%s\n' $(FBGEMM)==1.6.0 iopath pyre-extensions tensordict torchmetrics==1.0.3 > $@
	@$(PIP_INSTALL) --quiet --requirement $@
	@$(PIP_INSTALL) --quiet --no-deps torchrec==1.6.1
endif

# Building and running.

# Always runs: ninja knows what is stale.
build library: $(call installed,base)
	@TORCH_CUDA_ARCH_LIST='$(TORCH_CUDA_ARCH_LIST)' $(RUN_PYTHON) setup.py --quiet build_ext --inplace

# $(call build_apart,folder,architectures,one of them) leaves the in-place library alone. The last
# line fails on a CPU-only build.
define build_apart
TORCH_CUDA_ARCH_LIST='$(2)' $(RUN_PYTHON) setup.py --quiet build_ext \
  --build-lib $(1) --build-temp $(1)/objects
grep -q '"$(3)"' $(1)/torch_ops/_build_info.json
endef

architectures: $(call installed,base)
	$(call build_apart,build/architectures,8.0;10.0,sm_100)

demo: build
	@$(RUN_PYTHON) -m torch_ops.demo $(ARGS)

bench: build $(call installed,bench) $(call installed,torchrec)
	$(RUN_PYTHON) -m benchmarks $(ARGS)

# Tests.

HOST_TESTS := $(wildcard tests/host/*_test.cpp)
HOST_OBJECTS := $(patsubst %.cpp,build/host/%.o,csrc/units/plans.cpp $(HOST_TESTS))

test: test-host test-python

# Only csrc/ is on the include path, so a plan that needs CUDA or torch fails here.
HOST_CXX := $(CXX) -std=c++20 -O1 $(WARNINGS) $(HOST_TEST_FLAGS) -Icsrc

build/host/%.o: %.cpp
	@mkdir -p $(@D)
	$(HOST_CXX) -MMD -MP -c $< -o $@

-include $(HOST_OBJECTS:.o=.d)

build/host/run_tests: $(HOST_OBJECTS)
	$(HOST_CXX) $^ -lgtest_main -lgtest -pthread -o $@

test-host: build/host/run_tests
	$< --gtest_brief=1

# Spinning OpenMP threads would starve each other on a small machine.
test-python: export OMP_WAIT_POLICY := PASSIVE
test-python: build $(call installed,test) $(call installed,torchrec)
	$(RUN_PYTHON) -m pytest -n 2 --dist loadgroup $(ARGS)

# Hopper cannot run sm_80 machine code, so its driver compiles the PTX, which has the portable
# kernels. The tests run from a copy, where their subprocesses also import that library.
test-ptx: $(call installed,test)
	mkdir -p build/ptx
	cp -r torch_ops tests benchmarks buildtools csrc examples docs README.md pyproject.toml build/ptx
	rm -f build/ptx/torch_ops/libgpuops.so
	$(call build_apart,build/ptx,8.0+PTX,compute_80)
	cd build/ptx && $(if $(VENV),$(abspath $(RUN_PYTHON)),$(PYTHON)) -m pytest -m cuda $(ARGS)

SANITIZER := compute-sanitizer --error-exitcode 1
SANITIZED_TESTS := $(RUN_PYTHON) -m pytest -m sanitize $(ARGS)

# Inside the caching allocator's large blocks, an overrun would land in valid memory.
sanitize: export PYTORCH_NO_CUDA_MEMORY_CACHING := 1
sanitize: build $(call installed,test)
	$(SANITIZER) --tool memcheck $(SANITIZED_TESTS)
	$(SANITIZER) --tool racecheck --kernel-name kns=gpuops $(SANITIZED_TESTS)

# Style.

TYPED_PYTHON := torch_ops benchmarks buildtools examples scripts setup.py
CPP_FILES := $(shell find csrc include tests examples -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
# Prints torch's and CUDA's include folders as system ones, whose findings are not ours.
PRINT_INCLUDES := from torch.utils.cpp_extension import include_paths; \
                  print(*("-isystem" + path for path in include_paths("cuda")))

lint: lint-python lint-cpp

# mypy also reads the types of the libraries that the examples and the benchmark import.
lint-python: $(call installed,lint) $(call installed,test)
	$(RUN_PYTHON) -m ruff check .
	$(RUN_PYTHON) -m ruff format --check .
	$(RUN_PYTHON) -m mypy $(TYPED_PYTHON)

# The analyzer follows included .cpp files only from a file with UnifiedSource in its name.
TIDY_UNITS := $(patsubst csrc/units/%,build/tidy/UnifiedSource-%,$(wildcard csrc/units/*.cpp))
TIDY_FILES := $(TIDY_UNITS) $(filter-out csrc/%,$(filter %.cpp,$(CPP_FILES)))

build/tidy/UnifiedSource-%: csrc/units/%
	@mkdir -p $(@D) && cp $< $@

lint-cpp: $(call installed,base) $(TIDY_UNITS)
	@$(CLANG_FORMAT) --dry-run --Werror $(CPP_FILES)
	includes=$$($(RUN_PYTHON) -c '$(PRINT_INCLUDES)') && \
	printf '%s\n' $(TIDY_FILES) | xargs -P "$$(nproc)" -I {} \
	  $(CLANG_TIDY) --quiet {} -- -std=c++20 $(WARNINGS) -Icsrc -Iinclude $$includes \
	  -Xclang -analyzer-config -Xclang mode=$(ANALYZER_MODE)

format: $(call installed,lint)
	$(RUN_PYTHON) -m ruff check --select I --fix .
	$(RUN_PYTHON) -m ruff format .
	@$(CLANG_FORMAT) -i $(CPP_FILES)

clean:
	rm -rf build dist *.egg-info torch_ops/libgpuops.so torch_ops/_build_info.json
