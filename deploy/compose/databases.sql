-- An ordinary role, since a superuser would pass through row-level security.
\getenv password DATABASE_PASSWORD
CREATE ROLE memwarden LOGIN PASSWORD :'password';
CREATE DATABASE memwarden OWNER memwarden;
CREATE DATABASE memwarden_keys OWNER memwarden;
