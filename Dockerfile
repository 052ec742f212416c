# uavlit with CUDA, as a command or as a Ray node. torch's wheels bring the CUDA libraries; the host brings the driver.
FROM python:3.11-slim-bookworm

# Triton compiles a launcher for the fused kernels, and KubeRay's health checks use wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev wget \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --no-cache-dir uv==0.14.0

ENV UV_PROJECT_ENVIRONMENT=/opt/uavlit \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1 \
    PATH=/opt/uavlit/bin:$PATH \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_USAGE_STATS_ENABLED=0

WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --extra cluster --no-install-project
COPY . .
# KubeRay starts Ray from a login shell, which resets PATH.
RUN uv sync --frozen --extra cluster --no-editable \
    && ln -s /opt/uavlit/bin/ray /opt/uavlit/bin/uavlit /usr/local/bin/ \
    && useradd --create-home --uid 1000 uavlit

USER 1000
WORKDIR /home/uavlit
CMD ["uavlit", "--help"]
