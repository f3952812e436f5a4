# An image that serves the lab; docs/install.md says how to run it.
# BASE may be any Debian or Ubuntu image with micromamba on PATH.
ARG BASE=mambaorg/micromamba:2-debian12-slim
FROM ${BASE}

# Behind a proxy that signs HTTPS itself, build with --secret id=ca,src=BUNDLE.
USER root
RUN --mount=type=secret,id=ca,mode=0444 \
    if [ -s /run/secrets/ca ]; then export MAMBA_SSL_VERIFY=/run/secrets/ca; fi \
    && micromamba create --yes --quiet --prefix /opt/env --override-channels --channel conda-forge \
        'go-nocgo=1.26' 'jupyterlab>=4.2,<5' 'mathjax=3' \
    && micromamba clean --yes --quiet --all --force-pkgs-dirs \
    && useradd --create-home --shell /bin/bash lab \
    && install -d -o lab -g lab /work

ENV HOME=/home/lab \
    PATH=/home/lab/go/bin:/opt/env/bin:$PATH \
    BIASEDSA_HOME=/home/lab/.biasedsa \
    GOFLAGS=-modcacherw \
    CGO_ENABLED=0 \
    SHELL=/bin/bash

# The last step lets "docker run --user" pick any user, so that files saved in
# a mounted folder belong to whoever owns it.
USER lab
WORKDIR /work
COPY --chown=lab . /src
RUN --mount=type=secret,id=ca,mode=0444 \
    if [ -s /run/secrets/ca ]; then export SSL_CERT_FILE=/run/secrets/ca; fi \
    && GOBIN="$HOME/go/bin" go -C /src install -buildvcs=false ./cmd/biasedsa \
    && biasedsa init . \
    && biasedsa lab --setup-only \
    && chmod -R a+rwX "$HOME" /work

EXPOSE 8888
ENTRYPOINT ["biasedsa"]
# Loopback in a container is out of the host's reach. Publish the port on the
# host's loopback instead: -p 127.0.0.1:8888:8888.
CMD ["lab", "--ip", "0.0.0.0", "--no-browser"]
