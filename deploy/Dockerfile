# From the repository's root: docker build -f deploy/Dockerfile -t verdict-ledger:0.1.0 .
FROM python:3.11-slim AS build
COPY pyproject.toml constraints.txt README.md /src/
COPY sheets /src/sheets
COPY ledger /src/ledger
COPY projections /src/projections
COPY api /src/api
RUN python -m venv /opt/verdict && /opt/verdict/bin/pip install --no-cache-dir -c /src/constraints.txt /src

FROM python:3.11-slim
COPY --from=build /opt/verdict /opt/verdict
RUN install -d -m 700 -o 10001 -g 10001 /data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV PATH=/opt/verdict/bin:$PATH VERDICT_DATA=/data VERDICT_HOST=0.0.0.0 VERDICT_PORT=8000
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['VERDICT_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["verdict"]
CMD ["serve"]
