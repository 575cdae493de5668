# A GitLab pipeline: copy it to .gitlab-ci.yml. It needs the variables VERDICT_URL and VERDICT_PACKAGE (what pip
# installs the ledger from), and the masked variables VERDICT_SUBMITTER and VERDICT_GATE (tokens).
stages: [test, scan, gate]
default:
  image: python:3.13
  before_script:
    - python -m venv /opt/verdict && /opt/verdict/bin/pip install "$VERDICT_PACKAGE"
    - ln -s /opt/verdict/bin/verdict /usr/local/bin/
    - pip install pytest ruff 'bandit[sarif]'

test:
  stage: test
  variables:
    VERDICT_TOKEN: $VERDICT_SUBMITTER
  script:
    - tar -czf shop.tgz shop
    - DIGEST="sha256:$(sha256sum shop.tgz | cut -d' ' -f1)"
    - echo "DIGEST=$DIGEST" > digest.env
    - code=0; python -m pytest --junitxml=junit.xml || code=$?
    # The scanners have yet to report, so this job does not fail on what is undecided. The gate will.
    - verdict submit release junit.xml --tool-exit "$code" --target "$CI_PROJECT_PATH" --reference "$DIGEST"
      --fail-on flag --summary test.md
  artifacts:
    when: always
    paths: [shop.tgz, test.md]
    reports:
      dotenv: digest.env

scan:
  stage: scan
  variables:
    VERDICT_TOKEN: $VERDICT_SUBMITTER
  script:
    - ruff check shop --exit-zero --output-format sarif --output-file ruff.sarif
    - bandit -qr shop --exit-zero --format sarif --output bandit.sarif
    - verdict add release ruff.sarif bandit.sarif --reference "$DIGEST" --summary scan.md
  artifacts:
    when: always
    paths: [scan.md]

gate:
  stage: gate
  timeout: 70 minutes
  variables:
    VERDICT_TOKEN: $VERDICT_GATE
  script:
    - verdict gate release --reference "$DIGEST" --wait 3600 --attest shop.intoto.json --summary gate.md
  artifacts:
    when: always
    paths: [shop.intoto.json, gate.md]
