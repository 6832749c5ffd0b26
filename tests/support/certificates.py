import subprocess


def self_signed(folder, address):
    """The files of a certificate for an IP address, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += f" -addext subjectAltName=IP:{address}"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
