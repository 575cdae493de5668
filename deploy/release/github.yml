# A GitHub Actions workflow: copy it to .github/workflows/release.yml. It needs the variables VERDICT_URL and
# VERDICT_PACKAGE (what pip installs the ledger from), and the secrets VERDICT_SUBMITTER and VERDICT_GATE (tokens).
name: Release
on:
  push:
    branches: [main]
permissions:
  contents: read
env:
  VERDICT_URL: ${{ vars.VERDICT_URL }}
  VERDICT_PACKAGE: ${{ vars.VERDICT_PACKAGE }}
jobs:
  test:
    runs-on: ubuntu-latest
    outputs:
      digest: ${{ steps.build.outputs.digest }}
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: pipx install "$VERDICT_PACKAGE" && pip install pytest
      - id: build
        name: Build
        run: |
          tar -czf shop.tgz shop
          echo "digest=sha256:$(sha256sum shop.tgz | cut -d' ' -f1)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with: {name: shop, path: shop.tgz}
      - name: Test
        env:
          VERDICT_TOKEN: ${{ secrets.VERDICT_SUBMITTER }}
          DIGEST: ${{ steps.build.outputs.digest }}
        # The scanners have yet to report, so this job does not fail on what is undecided. The gate will.
        run: |
          code=0; python -m pytest --junitxml=junit.xml || code=$?
          verdict submit release junit.xml --tool-exit "$code" --target "$GITHUB_REPOSITORY" --reference "$DIGEST" \
            --fail-on flag --summary "$GITHUB_STEP_SUMMARY"
  scan:
    needs: test
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install
        run: pipx install "$VERDICT_PACKAGE" && pip install ruff 'bandit[sarif]'
      - name: Scan
        env:
          VERDICT_TOKEN: ${{ secrets.VERDICT_SUBMITTER }}
          DIGEST: ${{ needs.test.outputs.digest }}
        run: |
          ruff check shop --exit-zero --output-format sarif --output-file ruff.sarif
          bandit -qr shop --exit-zero --format sarif --output bandit.sarif
          verdict add release ruff.sarif bandit.sarif --reference "$DIGEST" --summary "$GITHUB_STEP_SUMMARY"
  gate:
    needs: [test, scan]
    runs-on: ubuntu-latest
    steps:
      - name: Install
        run: pipx install "$VERDICT_PACKAGE"
      - name: Wait for approval
        env:
          VERDICT_TOKEN: ${{ secrets.VERDICT_GATE }}
          DIGEST: ${{ needs.test.outputs.digest }}
        run: verdict gate release --reference "$DIGEST" --wait 3600 --attest shop.intoto.json --summary "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with: {name: attestation, path: shop.intoto.json}
