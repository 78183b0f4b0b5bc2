name: pgflatline rehearse
description: Measures polls on generated rows, and fails if one grows with its table. The report is in the job's summary.
inputs:
  dsn:
    description: The database that has the schema. The default is the job's PGFLATLINE_DSN, or libpq's PG* variables.
  files:
    description: Query files or directories of them, one on each line. Patterns are not expanded.
  observed:
    description: true to take the polls from pg_stat_statements, after the tests have run (--observed).
    default: "false"
  queues-file:
    description: The file that declares the queues (--queues.file).
  accept-file:
    description: The file of known failures (--accept.file).
  strict:
    description: true to fail on a sensitivity too (--strict).
    default: "false"
  rows:
    description: How many finished rows to generate (--rows).
  max-pages:
    description: The most pages that a poll may touch (--max-pages).
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/../../../go.mod
        cache: false
    - name: Build pgflatline
      shell: bash
      env:
        CGO_ENABLED: "0"
        # The caller's workspace and flags are for its own code.
        GOWORK: "off"
        GOFLAGS: -buildvcs=false
      run: go -C "$GITHUB_ACTION_PATH/../../.." build -trimpath -o "$RUNNER_TEMP/pgflatline" .
    - name: Rehearse
      shell: bash
      # An input in the script's own text would be run as shell code.
      env:
        INPUT_DSN: ${{ inputs.dsn }}
        INPUT_FILES: ${{ inputs.files }}
        INPUT_OBSERVED: ${{ inputs.observed }}
        INPUT_QUEUES_FILE: ${{ inputs.queues-file }}
        INPUT_ACCEPT_FILE: ${{ inputs.accept-file }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ROWS: ${{ inputs.rows }}
        INPUT_MAX_PAGES: ${{ inputs.max-pages }}
      run: |
        args=(rehearse --format=markdown)
        option() {
          if [[ -n $2 ]]; then args+=("--$1=$2"); fi
        }
        switch() {
          case $2 in
            true | True | TRUE) args+=("--$1") ;;
            false | False | FALSE | "") ;;
            *) echo "The input $1 must be true or false." >&2; exit 2 ;;
          esac
        }
        switch observed "$INPUT_OBSERVED"
        switch strict "$INPUT_STRICT"
        option queues.file "$INPUT_QUEUES_FILE"
        option accept.file "$INPUT_ACCEPT_FILE"
        option rows "$INPUT_ROWS"
        option max-pages "$INPUT_MAX_PAGES"
        files=()
        while read -r file; do
          if [[ -n $file ]]; then files+=("$file"); fi
        done <<< "${INPUT_FILES//$'\r'/}"
        if (( ${#files[@]} > 0 )); then args+=(-- "${files[@]}"); fi
        # As an argument, its password would show in the list of processes.
        if [[ -n $INPUT_DSN ]]; then export PGFLATLINE_DSN=$INPUT_DSN; fi

        code=0
        "$RUNNER_TEMP/pgflatline" "${args[@]}" >> "$GITHUB_STEP_SUMMARY" || code=$?
        echo "pgflatline exited $code. Its report, if it made one, is in the job's summary."
        exit "$code"
