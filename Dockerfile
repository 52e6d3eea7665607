FROM python:3.14-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && rm -r /source \
    && useradd --create-home --home-dir /data galegrid \
    && install --directory --owner galegrid /models
USER galegrid
ENV GALEGRID_HOME=/data GALEGRID_MODEL_DIR=/models
EXPOSE 8050
CMD ["galegrid", "serve", "--host", "0.0.0.0"]
