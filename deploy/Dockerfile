FROM python:3.12-slim
WORKDIR /app
COPY pyproject.toml constraints.txt README.md langgraph.json ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt '.[server,providers]' 'aegra-api>=0.11,<0.12'
COPY graphs graphs
COPY deploy/aegra deploy/instance.py deploy/
USER nobody
CMD ["deploy/aegra", "2026", "0.0.0.0"]
