# An image that serves the lab, and that meets Binder's rules; docs/install.md says how to run it.
# BASE may be any Debian or Ubuntu image with micromamba on PATH.
ARG BASE=mambaorg/micromamba:2-debian12-slim
FROM ${BASE}

# Binder passes these two, and starts "jupyter notebook" as that user.
ARG NB_USER=lab
ARG NB_UID=1000

# Behind a proxy that signs HTTPS itself, build with --secret id=ca,src=BUNDLE.
USER root
RUN --mount=type=secret,id=ca,mode=0444 \
    if [ -s /run/secrets/ca ]; then export MAMBA_SSL_VERIFY=/run/secrets/ca; fi \
    && micromamba create --yes --quiet --prefix /opt/env --override-channels --channel conda-forge \
        'go-nocgo=1.26' 'jupyterlab>=4.2,<5' 'notebook>=7' 'mathjax=3' \
    && micromamba clean --yes --quiet --all --force-pkgs-dirs \
    && useradd --create-home --shell /bin/bash --non-unique --uid "$NB_UID" "$NB_USER" \
    && install -d -o "$NB_USER" -g "$NB_USER" /work /opt/biasedsa

ENV HOME=/home/${NB_USER} \
    USER=${NB_USER} \
    PATH=/opt/biasedsa/bin:/opt/biasedsa/kernel:/opt/env/bin:$PATH \
    BIASEDSA_HOME=/opt/biasedsa \
    GOFLAGS=-modcacherw \
    CGO_ENABLED=0 \
    SHELL=/bin/bash

# The kernel of a Jupyter that "biasedsa lab" did not start.
COPY docker/kernel.json /opt/env/share/jupyter/kernels/gonb/
COPY docker/entrypoint /usr/local/bin/

# The last step lets "docker run --user" pick any user, so that files saved in
# a mounted folder belong to whoever owns it.
USER ${NB_UID}
WORKDIR /work
COPY --chown=${NB_UID} . /src
RUN --mount=type=secret,id=ca,mode=0444 \
    if [ -s /run/secrets/ca ]; then export SSL_CERT_FILE=/run/secrets/ca; fi \
    && GOBIN=/opt/biasedsa/bin go -C /src install -buildvcs=false ./cmd/biasedsa \
    && biasedsa init . \
    && biasedsa lab --setup-only \
    && ln -s /work "$HOME/work" \
    && chmod -R a+rwX "$HOME" /work /opt/biasedsa

EXPOSE 8888
ENTRYPOINT ["entrypoint"]
# Loopback in a container is out of the host's reach. Publish the port on the
# host's loopback instead: -p 127.0.0.1:8888:8888.
CMD ["lab", "--ip", "0.0.0.0", "--no-browser"]
