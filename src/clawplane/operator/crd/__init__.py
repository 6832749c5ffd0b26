"""The custom resources as typed models, and the definitions generated from them."""
