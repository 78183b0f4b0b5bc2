# Findings that are known and accepted. The status page shows the entry to paste here for each one.
# See /usr/share/doc/pgflatline/configuration.md.
