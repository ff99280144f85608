"""The memwarden service, as ten domains. Each imports only those before it: base, core, access,
rules, memory, recovery, erasures, privacy, assurance and app."""
