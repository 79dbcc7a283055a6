"""Everything that talks to Kafka, and every private name of Faust's or aiokafka's that we use."""
