# The bundle is plain JavaScript, so one native build serves every target platform.
FROM --platform=$BUILDPLATFORM node:26-trixie-slim AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts/build.js scripts/
COPY src/ src/
RUN node scripts/build.js

FROM gcr.io/distroless/nodejs26-debian13:nonroot
COPY --from=build /src/dist/ /app/
COPY LICENSE deploy/image/own-folders.js /app/
# A number, because the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "/app/cli.js"]
