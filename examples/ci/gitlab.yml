# Add this job to .gitlab-ci.yml.
stalltrace:
  image: python:3.12-bookworm
  variables:
    STALLTRACE_CACHE: $CI_PROJECT_DIR/.stalltrace-cache
  cache:
    key: stalltrace-hooks
    paths: [.stalltrace-cache/hooks]
    when: always
  before_script:
    - apt-get update -qq
    - apt-get install -y -qq libunwind-dev binutils-dev libiberty-dev libglib2.0-dev libjansson-dev
    - apt-get install -y -qq libyajl-dev libzstd-dev zlib1g-dev
    - pip install git+https://github.com/OWNER/stalltrace
    - pip install -r requirements.txt # with the CUDA build of PyTorch
  script:
    # A job that crashes still gets its reports, and still fails.
    - stalltrace run --null-device -- python train.py --steps 30 || crashed=3
    - stalltrace check --format junit -o stalltrace.xml || true
    - stalltrace check --format html -o stalltrace.html || true
    - stalltrace check
    - exit "${crashed:-0}"
  artifacts:
    when: always
    expose_as: stalltrace report
    paths: [stalltrace.html]
    reports:
      junit: stalltrace.xml
