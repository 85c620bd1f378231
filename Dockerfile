# docker build --tag kajaq .
# docker run --rm kajaq demo
FROM --platform=linux/amd64 rust:1.95 AS build
WORKDIR /source
COPY . .
RUN binary=$(scripts/build-musl --profile-guided) && cp "$binary" /kajaq

FROM scratch
COPY --from=build /kajaq /kajaq
COPY LICENSE-APACHE LICENSE-MIT /
USER 65534:65534
ENTRYPOINT ["/kajaq"]
