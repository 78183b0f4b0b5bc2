# Its context is the repository's root.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY deploy/compose/poller deploy/compose/poller
RUN CGO_ENABLED=0 go build -o /poller ./deploy/compose/poller

FROM scratch
COPY --from=build /poller /poller
USER 65534:65534
ENTRYPOINT ["/poller"]
