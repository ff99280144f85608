# From the repository's root: docker build --file deploy/Dockerfile --tag memwarden .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ARG EXTRAS=all
WORKDIR /src
COPY . .
RUN python -m venv /opt/memwarden \
 && /opt/memwarden/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home memwarden \
 && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/memwarden \
 && install --directory --owner 10001 --group 10001 /policy
COPY --from=build /opt/memwarden /opt/memwarden
ENV PATH=/opt/memwarden/bin:$PATH MEMWARDEN_DATA_DIR=/var/lib/memwarden/data
USER 10001:10001
WORKDIR /var/lib/memwarden
VOLUME /var/lib/memwarden
EXPOSE 8750
ENTRYPOINT ["memwarden"]
CMD ["serve", "--host", "0.0.0.0"]
