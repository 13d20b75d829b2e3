# The hosted Planner. docs/hosting.md lists its settings.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY src src
RUN UV_PROJECT_ENVIRONMENT=/opt/planner uv sync --locked --no-dev --no-editable --extra server

FROM python:3.13-slim
COPY --from=build /opt/planner /opt/planner
RUN useradd --uid 10001 planner && install -d -m 700 -o planner /data
USER planner
ENV PATH=/opt/planner/bin:$PATH ATOMIC_AGENT_STATE_DIR=/data SERVER_HOST=0.0.0.0 PORT=8790
VOLUME /data
EXPOSE 8790
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import os, urllib.request as it; it.urlopen(f'http://127.0.0.1:{os.environ[\"PORT\"]}/health')"]
CMD ["atomic-agent", "hosted"]
