defaults:
  auth: {issuer: "https://replaced.example"}
