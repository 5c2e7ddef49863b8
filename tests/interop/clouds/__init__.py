"""Agents on AWS, Google and Azure. Every platform and provider is a server on loopback.

The stand-ins are bedrock-agentcore behind botocore's signature check, google-cloud-aiplatform as
three instances, google-auth for ID tokens, oidc-provider, and Squid.
"""
