FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /viewcount . && mkdir /data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /viewcount /viewcount
COPY --from=build --chown=nonroot:nonroot /data /data
ENV VIEWCOUNT_LISTEN=:8080 VIEWCOUNT_DATA_DIR=/data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["/viewcount"]
