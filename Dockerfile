FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/firstfault && /opt/firstfault/bin/pip install --no-cache-dir "/source[serve]"

FROM python:3.13-slim
COPY --from=build /opt/firstfault /opt/firstfault
RUN useradd --uid 10001 --home-dir /data --create-home firstfault
ENV PATH=/opt/firstfault/bin:$PATH \
    FIRSTFAULT_HOME=/data \
    FIRSTFAULT_SERVE_HOST=0.0.0.0 \
    FIRSTFAULT_SERVE_PORT=8000
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $FIRSTFAULT_SERVE_PORT); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["firstfault"]
CMD ["serve"]
