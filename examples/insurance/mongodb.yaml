# With the feature `mongodb`, this takes the place of the output of serve.yaml.
output:
  mongodb:
    url: ${MONGODB_URL:mongodb://localhost:27017}
    database: insurance
    collection: customers
    key_format: json
