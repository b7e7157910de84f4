# CONTRIBUTING.md says how to release. The wheel goes last, since a version of it can never be replaced.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release

jobs:
  package:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      image: ${{ steps.names.outputs.image }}
      charts: ${{ steps.names.outputs.charts }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: azure/setup-helm@v4
      - id: names
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          : "${REGISTRY:?set this variable of the repository, as CONTRIBUTING.md says}"
          {
            echo "image=$REGISTRY/${GITHUB_REPOSITORY,,}"
            echo "charts=oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts"
            echo "version=${GITHUB_REF_NAME#v}"
          } >> "$GITHUB_OUTPUT"
      - env:
          IMAGE: ${{ steps.names.outputs.image }}
        run: .github/package "$GITHUB_REF_NAME" "$IMAGE" dist
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: dist, if-no-files-found: error}

  test:
    needs: package
    permissions:
      contents: read
    uses: ./.github/workflows/test.yaml

  images:
    needs: [package, test]
    strategy:
      matrix:
        include:
          - {architecture: amd64, runner: ubuntu-24.04}
          - {architecture: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.package.outputs.image }}
      TAG: ${{ needs.package.outputs.version }}-${{ matrix.architecture }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Build
        run: |
          source="org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          docker build --label "$source" -t "$IMAGE:$TAG" .
          docker build --label "$source" -t "$IMAGE-airflow:$TAG" --target airflow .
      - name: Push
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$IMAGE:$TAG"
          docker push "$IMAGE-airflow:$TAG"

  chart:
    needs: [package, images]
    runs-on: ubuntu-24.04
    permissions:
      packages: write
    env:
      IMAGE: ${{ needs.package.outputs.image }}
      VERSION: ${{ needs.package.outputs.version }}
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - uses: azure/setup-helm@v4
      - name: Join each image's two architectures under the tag that the chart uses
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          for name in "$IMAGE" "$IMAGE-airflow"; do
            docker buildx imagetools create -t "$name:$VERSION" "$name:$VERSION-amd64" "$name:$VERSION-arm64"
          done
      - name: Push the chart
        env:
          TOKEN: ${{ github.token }}
          CHARTS: ${{ needs.package.outputs.charts }}
        run: |
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "dist/chart/kubedag-$VERSION.tgz" "$CHARTS"

  wheel:
    needs: chart
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - uses: pypa/gh-action-pypi-publish@release/v1
        with: {packages-dir: dist/wheel}
