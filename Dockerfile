# Any glibc image with a Python that pyproject.toml allows, and its venv module, will do: google-re2 has no wheel for musl.
ARG BASE=python:3.13-slim-trixie

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source

# pip and the build backend live in an environment of their own, which stays behind.
COPY requirements/build.txt requirements/runtime.txt requirements/
RUN python3 -m venv /opt/build \
    && python3 -m venv --without-pip /opt/pynfd \
    && /opt/build/bin/pip install --require-hashes --no-compile -r requirements/build.txt \
    && /opt/build/bin/pip --python /opt/pynfd/bin/python install --require-hashes --no-compile -r requirements/runtime.txt

# Pods have a read-only root, so byte code is compiled here; "unchecked" keeps it valid whatever becomes of file times.
# The updater is root without capabilities, and can read only what everybody can.
COPY pyproject.toml README.md ./
COPY src src
COPY deployment/nfd-worker.conf config/
RUN /opt/build/bin/pip wheel --no-build-isolation --no-deps --wheel-dir wheel . \
    && /opt/build/bin/pip --python /opt/pynfd/bin/python install --no-deps --no-compile wheel/*.whl \
    && python3 -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/pynfd/lib \
    && chmod -R a+rX /opt/pynfd config

FROM ${BASE}
# pci.ids has the names of devices. On a base without apt, add the file yourself, or ids are shown.
RUN if command -v apt-get >/dev/null; then \
        apt-get update -qq && apt-get install -qq -y --no-install-recommends pci.ids && rm -rf /var/lib/apt/lists/*; \
    fi
# The official Python images come without the standard library's byte code.
RUN python3 -m compileall -q -j 0 -x '/(tests?|lib2to3|idlelib|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && for name in nfd nfd-master nfd-worker nfd-gc nfd-topology-updater kubectl-nfd; do \
        ln -s "/opt/pynfd/bin/$name" /usr/bin/; \
    done
COPY --from=build /opt/pynfd /opt/pynfd
COPY --from=build /source/config /etc/kubernetes/node-feature-discovery

ARG COMMIT=
ENV NFD_HOST_PREFIX=/host- NFD_COMMIT=${COMMIT} PYTHONDONTWRITEBYTECODE=1
USER 65534:65534
CMD ["nfd", "--help"]
