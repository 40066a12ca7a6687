# shellcheck shell=bash
# The secured listeners of scripts/kafka, with their certificates and KDC. All of it lives in the folder $1.

# Writes $1.key and $1.pem, which the authority $2 signs with the extensions that follow.
issue_certificate() {
  openssl req -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$1.key" |
    openssl x509 -req -CA "$2.pem" -CAkey "$2.key" -days 3650 -extfile <(printf '%s\n' "${@:3}") -out "$1.pem"
}

# Makes the authority `ca`, the client's certificate in every form, and the broker's for `localhost`, which comes from
# the authority `intermediate` below `ca`. Nothing comes from `other-ca` and `sibling`. The password is `changeit`.
make_certificates() (
  mkdir -p "$1" && cd "$1" || exit
  rm -f ./*.jks ./*.p12
  local name keytool=(keytool -noprompt -J-XX:TieredStopAtLevel=1)
  for name in ca other-ca; do
    openssl req -x509 -newkey rsa:2048 -nodes -days 3650 -subj "/CN=$name" -keyout $name.key -out $name.pem
  done
  for name in intermediate sibling; do
    issue_certificate $name ca basicConstraints=critical,CA:TRUE keyUsage=keyCertSign
  done
  issue_certificate client ca subjectAltName=DNS:localhost extendedKeyUsage=clientAuth
  issue_certificate server intermediate subjectAltName=DNS:localhost
  cp server.pem server-alone.pem
  cat intermediate.pem >>server.pem
  for name in server client; do
    openssl pkcs12 -export -in $name.pem -inkey $name.key -name $name -passout pass:changeit -out $name.p12
  done
  openssl pkcs12 -export -legacy -in client.pem -inkey client.key -passout pass:changeit -out client-old.p12
  openssl pkcs8 -topk8 -in client.key -passout pass:changeit -out client-locked.key
  "${keytool[@]}" -importkeystore -srckeystore client.p12 -srcstorepass changeit -srcalias client \
    -destkeystore client.jks -deststoretype JKS -deststorepass changeit -destkeypass keysecret
  "${keytool[@]}" -importcert -file ca.pem -keystore ca.p12 -storetype PKCS12 -storepass changeit
  for name in ca intermediate; do
    "${keytool[@]}" -importcert -file $name.pem -keystore $name.jks -storetype JKS -storepass changeit
  done
)

# Writes issuer.key, which signs the OAuth tokens that the broker accepts, and its public half as issuer.jwks.
make_issuer_key() {
  [[ ! -f $1/issuer.jwks ]] || return 0
  local modulus
  openssl genrsa -out "$1/issuer.key" 2048
  modulus=$(openssl rsa -in "$1/issuer.key" -noout -modulus | cut -d= -f2 | basenc -d --base16 | basenc -w0 --base64url)
  printf '{"keys":[{"kty":"RSA","kid":"issuer","e":"AQAB","n":"%s"}]}\n' "${modulus//=/}" >"$1/issuer.jwks"
}

# The KDC listens on the port $2. client.keytab holds `bob` and `alice`; stale.keytab holds an old key of alice's.
start_kdc() (
  cd "$1" || exit
  export KRB5_CONFIG=$1/krb5.conf KRB5_KDC_PROFILE=$1/krb5.conf
  cat >krb5.conf <<EOF
[libdefaults]
default_realm = GEOSLUICE.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
udp_preference_limit = 1
[realms]
GEOSLUICE.TEST = {
  kdc = 127.0.0.1:$2
  kdc_listen = 127.0.0.1:$2
  kdc_tcp_listen = 127.0.0.1:$2
  database_name = $1/principals
  key_stash_file = $1/stash
}
[logging]
kdc = FILE:$1/kdc.log
EOF
  if [[ ! -f kafka.keytab ]]; then
    kdb5_util create -s -P "$(openssl rand -hex 16)"
    printf '%s\n' "addprinc -randkey +requires_preauth "{alice,bob,kafka/localhost} "ktadd -k stale.keytab alice" \
      "ktadd -k client.keytab bob alice" "ktadd -k kafka.keytab kafka/localhost" | kadmin.local
  fi
  is_running kdc.pid "$1/kdc.pid" || krb5kdc -P "$1/kdc.pid" 9>&-
)

# Prints the broker's settings for four listeners above the port $2.
secure_settings() {
  local listener module=org.apache.kafka.common.security
  cat <<EOF
listeners=PLAINTEXT://127.0.0.1:$2,CONTROLLER://127.0.0.1:$(($2 + 1)),TLS12://localhost:$(($2 + 2)),MUTUAL://localhost:$(($2 + 3)),SASL_PLAINTEXT://localhost:$(($2 + 4)),SASL_SSL://localhost:$(($2 + 5))
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS12:SSL,MUTUAL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
listener.name.tls12.ssl.enabled.protocols=TLSv1.2
listener.name.mutual.ssl.enabled.protocols=TLSv1.3
listener.name.mutual.ssl.client.auth=required
ssl.keystore.location=$1/server.p12
ssl.keystore.password=changeit
ssl.truststore.location=$1/ca.jks
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,GSSAPI,OAUTHBEARER
sasl.kerberos.service.name=kafka
sasl.oauthbearer.jwks.endpoint.url=file:$1/issuer.jwks
# Without this, Kafka 4.1.1 does not check a token's signature or audience.
sasl.oauthbearer.jwt.validator.class=$module.oauthbearer.BrokerJwtValidator
sasl.oauthbearer.expected.audience=kafka
sasl.oauthbearer.clock.skew.seconds=0
listener.name.sasl_plaintext.scram-sha-512.connections.max.reauth.ms=3000
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
allow.everyone.if.no.acl.found=true
super.users=User:ANONYMOUS
EOF
  for listener in listener.name.sasl_{plaintext,ssl}; do
    cat <<EOF
$listener.plain.sasl.jaas.config=$module.plain.PlainLoginModule required user_alice="alice-secret";
$listener.scram-sha-256.sasl.jaas.config=$module.scram.ScramLoginModule required;
$listener.scram-sha-512.sasl.jaas.config=$module.scram.ScramLoginModule required;
$listener.oauthbearer.sasl.jaas.config=$module.oauthbearer.OAuthBearerLoginModule required;
$listener.oauthbearer.sasl.server.callback.handler.class=$module.oauthbearer.OAuthBearerValidatorCallbackHandler
$listener.oauthbearer.connections.max.reauth.ms=3600000
$listener.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true isInitiator=false keyTab="$1/kafka.keytab" principal="kafka/localhost@GEOSLUICE.TEST";
EOF
  done
}

# Writes tls.pem, a certificate that is its own authority, and tls-store.pem, which has its key too.
make_self_signed() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=kafka \
    -addext subjectAltName=IP:127.0.0.1 -keyout "$1/tls-store.pem" -out "$1/tls.pem"
  cat "$1/tls.pem" >>"$1/tls-store.pem"
}

# For a node whose plain port is $2, a listener at the port $3 with that certificate.
tls_settings() {
  cat <<EOF
listeners=PLAINTEXT://127.0.0.1:$2,CONTROLLER://127.0.0.1:$(($2 + 1)),SSL://127.0.0.1:$3
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL
ssl.keystore.type=PEM
ssl.keystore.location=$1/tls-store.pem
EOF
}
