FROM python:3.12.11-slim-bookworm
RUN --mount=type=bind,target=/source pip install --no-cache-dir /source
COPY --chmod=755 infra/entrypoint.sh /usr/local/bin/entrypoint.sh
RUN install -d -o 1883 -g 1883 /orchard
USER 1883:1883
ENV HOME=/tmp
WORKDIR /orchard
ENTRYPOINT ["entrypoint.sh"]
CMD ["serve", "--dir", "/orchard", "--host", "0.0.0.0"]
