# Build from the root of the clone: docker build --file deploy/Dockerfile --tag tenure-app .
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /opt/tenure/
COPY src /opt/tenure/src
RUN ["pip", "install", "--no-cache-dir", "/opt/tenure[postgres,mongodb,web]"]

WORKDIR /app
COPY deploy/tasks.py ./
ENV TENURE_APP=tasks:app PYTHONUNBUFFERED=1
USER 65534:65534

HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as http; http.urlopen('http://127.0.0.1:8081/livez')"]

# In exec form, so that SIGTERM reaches the worker. A shell would keep it, and the jobs would be killed.
ENTRYPOINT ["tenure"]
CMD ["worker", "--health-port", "8081", "--log-format", "json"]
